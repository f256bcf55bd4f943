"""Names and addresses in free prose, found by a model. Only `model.py` needs the extra `ner`."""
