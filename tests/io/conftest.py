import pytest


@pytest.fixture
def file(tmp_path):
    def file(text, name="table.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return file
