import pytest

from fabcore._util.charsets import encoding_of

NAMES = ["潦稼尔悼", "Ventas España", "Ü", "™®©", "Отчёт", "💥💥", "Ångström — “x”", "ÄÖÜ", "çãõ"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_odd_names_keep_their_letters(name, encoding):
    for text in (f"{name},1", "start,workspace\n" + f"2026-03-02T00:04:14Z,{name}\n" * 50):
        data = text.encode(encoding, errors="replace")
        assert data.decode(encoding_of(data)) == data.decode(encoding)
