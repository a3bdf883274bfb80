"""The Parquet files that a table is stored in, each holding the rows of a range of sets."""

import io
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_NAME = re.compile(r"sets-(\d{8})-(\d{8})\.parquet")
_STAMP = b"rbfcurves.stamp"


def part_name(sets: range) -> str:
    """The name of the file that holds these sets."""
    return f"sets-{sets[0]:08d}-{sets[-1]:08d}.parquet"


def list_parts(folder: Path) -> dict[Path, range]:
    """Our files in `folder`, in the order of their sets."""
    names = {path: _NAME.fullmatch(path.name) for path in sorted(folder.glob("*.parquet"))}
    return {path: range(int(name[1]), int(name[2]) + 1) for path, name in names.items() if name}


def encode(table: pa.Table, stamp: str) -> bytes:
    """A part's content. `stamp` names the run that it belongs to."""
    buffer = io.BytesIO()
    stamped = table.replace_schema_metadata({_STAMP: stamp})
    pq.write_table(stamped, buffer, compression="zstd", write_page_checksum=True)
    return buffer.getvalue()


def decode(content: bytes, stamp: str) -> pa.Table:
    """The table in a part. ValueError says what is wrong with it."""
    try:
        table = pq.ParquetFile(io.BytesIO(content), page_checksum_verification=True).read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError):
        raise ValueError(f"pyarrow {pa.__version__} cannot read it") from None
    if (table.schema.metadata or {}).get(_STAMP) != stamp.encode():
        raise ValueError("this run did not write it")
    return table.replace_schema_metadata()
