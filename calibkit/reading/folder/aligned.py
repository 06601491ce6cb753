"""Samples of folders that are too large for memory, drawn so that every model keeps the same cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from calibkit.core.table import Table
from calibkit.core.text import as_text
from calibkit.errors import InputError
from calibkit.reading.folder.engine import Engine
from calibkit.reading.folder.listing import Folder, Piece, stacked
from calibkit.reading.folder.summing import placed, sample_size
from calibkit.stats.streams import keyed_uniforms
from calibkit.wording import listing

NEEDS_ID = "Name the column that identifies a case with --id, so that each model's sample holds the same cases."


@dataclass(frozen=True)
class Draw:
    """A row is kept by a hash of its id or, with no `key`, of its place in the folder."""

    key: str | None
    chance: float
    seed: int

    def of(self, placed_piece: tuple[Piece, int]) -> Table:
        piece, before = placed_piece
        tables = []
        for batch in piece.batches():
            if self.key:
                ids = as_text(batch.columns[batch.resolve(self.key)]).to_numpy()
                keys = pd.util.hash_array(ids, categorize=False)
            else:
                keys = (batch.row_numbers - piece.start + before).astype(np.uint64)
            tables.append(batch.take(np.flatnonzero(keyed_uniforms(keys, self.seed) < self.chance)))
        return stacked(tables, keep_numbers=True)


def aligned_samples(folders: Sequence[Folder], key: str | None, engine: Engine, seed: int) -> list[Table]:
    sizes = [folder.rows for folder in folders]
    if not key and len(set(sizes)) > 1:
        raise InputError(f"The folders differ in their rows: {listing(f'{size:,}' for size in sizes)}. {NEEDS_ID}")
    draw = Draw(key, min(sample_size(folder) / folder.rows for folder in folders), seed)
    samples = []
    for folder in folders:
        starts = np.cumsum([0, *(piece.rows for piece in folder.pieces)]).tolist()
        tables = list(engine.map(draw.of, list(zip(folder.pieces, starts, strict=False)), "Sampling the cases"))
        if not any(map(len, tables)):
            raise InputError(f"The ids have too few different values to draw a sample by. {NEEDS_ID}")
        samples.append(placed(folder, tables))
    return samples
