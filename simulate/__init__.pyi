from .errors import RunFolderError as RunFolderError
from .errors import SpecError as SpecError
from .experiment import Spec as Spec
from .spec.loading import load_spec as load_spec
from .store.folder import load_run as load_run
from .sweep.run import run as run
from .sweep.trajectory import Trajectory as Trajectory
from .sweep.trajectory import train as train
