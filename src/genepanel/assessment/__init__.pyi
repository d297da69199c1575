from .nested import Assessment as Assessment, assess as assess
