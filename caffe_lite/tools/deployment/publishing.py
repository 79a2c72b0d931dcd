"""A folder's files appear together, or not at all."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from caffe_lite.errors import CaffeError
from caffe_lite.support.files import atomic_path, naming_the_file


@contextmanager
def staging_for(folder: Path, replaceable: Collection[str]) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files go to `folder`, and replace none but those named."""
    folder = Path(os.path.realpath(folder))
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise CaffeError(f"{nearest} is a file, and the result needs a folder")
    with naming_the_file(folder), tempfile.TemporaryDirectory(prefix=".deploy-", dir=nearest) as scratch:
        staging = Path(scratch, "model")  # unlike the scratch folder, it has the usual permissions
        staging.mkdir()
        yield staging
        if folder.exists():
            _move_all(staging, folder, replaceable)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(folder)


def _move_all(staging: Path, folder: Path, replaceable: Collection[str]) -> None:
    """No file is replaced until all are ready to be."""
    with ExitStack() as replacements:
        for file in sorted(staging.iterdir()):
            target = folder / file.name
            if file.name in replaceable or not os.path.lexists(target):
                shutil.move(file, replacements.enter_context(atomic_path(target)))
            elif not (target.is_file() and filecmp.cmp(file, target, shallow=False)):
                raise CaffeError(
                    f"{target} is another file than the result's, and would be lost: choose another folder"
                )
