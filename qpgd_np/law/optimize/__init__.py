"""`minimize`: the law as a general optimizer, with bounds and a step size that it finds itself."""
