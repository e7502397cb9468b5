"""Python runs this as it starts, since `softwarp run` puts this folder first on its path."""

import os
import sys

# Any Python that a program starts comes here, however old.
if sys.version_info >= (3, 10):  # noqa: UP036
    from softwarp import imports

    imports.watch()

# This module hides the system's, or the user's, of the same name.
_path, _ours = sys.path[:], sys.modules.pop(__name__)
sys.path[:] = [_p for _p in _path if os.path.abspath(_p) != os.path.dirname(__file__)]
_hidden = set(_path) - set(sys.path)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _ours)
    sys.path[:0] = _hidden
