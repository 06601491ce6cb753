"""Run by over_time.py in NannyML's own environment: prints CBPE's accuracy and AUC for each pair in the file."""

import sys
import warnings

import nannyml
import numpy as np
import pandas as pd

warnings.filterwarnings("ignore", "The resulting number of chunks is too low")
pairs = np.load(sys.argv[1])
for known, new in zip(pairs["known"], pairs["new"], strict=True):
    reference = pd.DataFrame({"p": known[:, 0], "answer": (known[:, 0] > 0.5) * 1, "y": known[:, 1].astype(int)})
    estimator = nannyml.CBPE(
        y_pred_proba="p",
        y_pred="answer",
        y_true="y",
        metrics=["accuracy", "roc_auc"],
        problem_type="classification_binary",
        chunk_size=len(new),
    )
    result = estimator.fit(reference).estimate(pd.DataFrame({"p": new, "answer": (new > 0.5) * 1}))
    last = result.filter(period="analysis").to_df().iloc[-1]
    print(last["accuracy", "value"], last["roc_auc", "value"])
