"""From a Parquet file, or a folder of them, to a frame."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from simulate.tables.cells import require_within_limits
from simulate.tables.dataset import ACCOUNT

SUFFIXES = (".parquet", ".pq")
_SPARE_BYTES = 2 * 10**8  # for columns that are not used, where checks look for dates and groups


def table_of_parquet(
    path: Path, used: Callable[[list[str]], Collection[str]]
) -> tuple[pa.Table, list[str]]:
    """The columns that are `used` and such others as are cheap, and the names of all."""
    import pyarrow.dataset as ds  # slow to import

    files = _files_in(path) if path.is_dir() else [path]
    stored = [pq.read_metadata(file) for file in files]
    if ACCOUNT in (stored[0].metadata or {}):  # a run's own copy
        return pq.read_table(files[0]), []
    fields = (field for each in stored for field in each.schema.to_arrow_schema())
    text = [field.name for field in fields if re.search("string|binary", str(field.type))]
    form = ds.ParquetFileFormat(dictionary_columns=text)
    found = ds.dataset(files, None, form, None, "hive", str(path if path.is_dir() else path.parent))
    parts = [found.schema, *(part.physical_schema for part in found.get_fragments())]
    schema = pa.unify_schemas(parts, promote_options="permissive")
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in schema.names if name not in index]
    wanted = {*used(names), *(name for name in schema.names if name in index)}
    rows = sum(each.num_rows for each in stored)

    sizes: Counter[str] = Counter()
    for group in (each.row_group(n) for each in stored for n in range(each.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            name = re.sub(r"\.(list|key_value)\..*", "", chunk.path_in_schema)
            sizes[name] += max(chunk.total_uncompressed_size, 8 * chunk.num_values)
    require_within_limits(rows, len(wanted), sum(sizes[name] for name in wanted))
    columns, spare = {}, _SPARE_BYTES
    for name in schema.names:
        if name in wanted or sizes[name] <= spare:
            (column,) = found.replace_schema(schema).to_table([name]).columns
            size = max(sizes[name], _expanded(column))
            if name in wanted or size <= spare:
                require_within_limits(0, 0, size)
                columns[name], spare = column, spare - size * (name not in wanted)
    return pa.table(columns, metadata=schema.metadata), names


def _files_in(folder: Path) -> list[Path]:
    """With part-2 before part-10. Names that start with _ or . are no part of the table."""
    shown = (each for each in folder.rglob("*") if each.is_file())
    files = [each for each in shown if not re.search("/[_.]", f"/{each.relative_to(folder)}")]
    stray = [file.name for file in files if file.suffix.lower() not in SUFFIXES]
    if stray or not files:
        found = stray[0] if stray else "none"
        raise ValueError(f"a folder must hold only Parquet files, and this holds {found}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _expanded(column: pa.ChunkedArray) -> int:
    """The bytes of text that is held as a dictionary."""
    if not pa.types.is_dictionary(column.type):
        return 0
    lengths = (pc.binary_length(part.dictionary).take(part.indices) for part in column.chunks)
    return sum(pc.sum(each).as_py() or 0 for each in lengths)
