import pytest

from fabcore import InputError, read


@pytest.fixture
def text_file(tmp_path):
    def write(text, name="ops.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def refusal():
    """The message with which `read` refuses these sources."""

    def message(*sources, **options):
        with pytest.raises(InputError) as caught:
            read(*sources, **options)
        return str(caught.value)

    return message
