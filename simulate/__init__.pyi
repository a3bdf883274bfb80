from .errors import RunFolderError as RunFolderError
from .errors import SpecError as SpecError
from .experiment import Spec as Spec
from .folder import load_run as load_run
from .spec.loading import load_spec as load_spec
from .sweep import run as run
from .trajectory import Trajectory as Trajectory
from .trajectory import train as train
