"""Open whatever jaxpoly saved."""

import os
from pathlib import Path

from jaxpoly._model import storage as models
from jaxpoly._model.model import Model
from jaxpoly._study import storage as studies
from jaxpoly._study.result import Study


def load(path: str | os.PathLike) -> Model | Study:
    """Read what `Model.save` or `Study.save` wrote. No code is run from the file.

    Args:
        path: the file.

    Returns:
        A `Model` with the same predictions and intervals, but without the data; or a `Study`
        with the same scores, summary and plots.

    >>> import tempfile, jaxpoly as jp
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jp.fit([0, 5, 10], [1, 11, 21], 1).save(f"{folder}/line.json")
    ...     load(f"{folder}/line.json").coef.round(12).tolist()
    [1.0, 2.0]
    """
    if Path(path).is_file():  # a pipe can be read only once
        with Path(path).open("rb") as file:
            if file.read(len(studies.MAGIC)) == studies.MAGIC:
                table, sample_fits = studies.read(path)
                return Study(table, _stored=sample_fits)
    return Model(**models.read(path))
