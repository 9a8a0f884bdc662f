"""Delta tables with the features that Fabric's Spark turns on."""

import json
import struct
import uuid
import zlib

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from tests.telemetry import writers as w

deltalake = pytest.importorskip("deltalake")
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
OPERATIONS = fabcore.generate(1, operations=20)
EVENTS = pl.DataFrame([w.event(w.operation(n)) for n in range(9)])


def z85(data):
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(Z85[word // 85**n % 85] for word in words for n in range(4, -1, -1))


def deletion_vector(folder, rows):
    """Write a roaring bitmap as the Delta protocol lays it out, and return its log entry."""
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    bitmap, name = header + struct.pack(f"<{len(rows)}H", *rows), uuid.UUID(int=7)
    framed = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / f"deletion_vector_{name}.bin").write_bytes(framed)
    place = {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1}
    return place | {"sizeInBytes": len(bitmap), "cardinality": len(rows)}


def write(folder, frame, feature, deleted=()):
    deltalake.write_deltalake(folder, frame.to_arrow())
    (log,) = folder.glob("_delta_log/*.json")
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    for action in actions:
        if "protocol" in action:
            action["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
            action["protocol"] |= {"readerFeatures": [feature], "writerFeatures": [feature]}
        if "add" in action and deleted:
            action["add"]["deletionVector"] = deletion_vector(folder, deleted)
    log.write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.parametrize(
    "frame", [OPERATIONS.cast({"kind": pl.String}), EVENTS], ids=["operations", "events"]
)
def test_deleted_rows_stay_deleted(tmp_path, frame):
    write(tmp_path, frame, "deletionVectors", deleted=[0, 1, 2])
    assert_frame_equal(fabcore.read(tmp_path).operations, fabcore.read(frame[3:]).operations)


def test_an_unknown_feature_gets_the_way_out(tmp_path):
    write(tmp_path, EVENTS, "somethingNew")
    with pytest.raises(fabcore.InputError, match=r"cannot read it.*write\.parquet"):
        fabcore.read(tmp_path)


def test_a_lost_deletion_vector_gets_the_way_out(tmp_path):
    write(tmp_path, EVENTS, "deletionVectors", deleted=[0])
    next(tmp_path.glob("*.bin")).unlink()
    with pytest.raises(fabcore.InputError, match=r"write\.parquet"):
        fabcore.read(tmp_path)


def test_an_old_deltalake_is_not_trusted_with_deletion_vectors(tmp_path, monkeypatch):
    write(tmp_path, EVENTS, "deletionVectors", deleted=[0])
    monkeypatch.setattr(deltalake, "__version__", "0.18.2")
    with pytest.raises(fabcore.InputError, match=r"need deltalake 1\.\d.*write\.parquet"):
        fabcore.read(tmp_path)
