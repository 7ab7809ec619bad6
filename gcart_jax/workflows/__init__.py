"""Training and evaluation, dispatched by task. A classifier's run imports no enhancer code."""
