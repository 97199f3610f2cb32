import pytest

from firedamp_trainer.history import ReadOptions, read_history


@pytest.fixture
def read(tmp_path):
    """Read some texts, each saved as a file, as one history."""

    def read(*texts, saved_as="utf-8", need_times=True, **options):
        paths = [tmp_path / f"export{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(saved_as))
        return read_history(paths, ReadOptions(**options), need_times=need_times)

    return read
