"""
With river, in both directions
==============================

First RA-DAE runs in a river pipeline, under river's evaluator. Then river's forest runs under this
library's evaluator. The phishing data ships with river (Website Phishing, UCI).
"""

import pandas as pd
from river import compose, datasets, forest, metrics
from river.evaluate import progressive_val_score

from skdeepstream import RADAEClassifier
from skdeepstream.compat import to_river
from skdeepstream.evaluate import prequential

websites = datasets.Phishing()

model = compose.Discard("ip_in_url") | to_river(RADAEClassifier(random_state=0))
print("Under river:", progressive_val_score(websites, model, metrics.Accuracy()))

rows, labels = zip(*websites, strict=True)
models = [RADAEClassifier(random_state=0), forest.ARFClassifier(seed=0)]
print(prequential(models, pd.DataFrame(rows), labels, batch_size=10, metrics="accuracy"))
