"""A script that reads a .mat file on stdin, and pickles its variables to stdout.

It runs as a process of its own because SciPy's reader can crash on a damaged file.
"""

import io
import math
import pickle
import sys

from scipy.io import loadmat, whosmat

if __name__ == "__main__":
    sys.tracebacklimit = 0
    data, limit = sys.stdin.buffer.read(), int(sys.argv[1])
    listed, sizes = whosmat(io.BytesIO(data)), {}
    for name, shape, form in listed:  # a huge "logical" is sparse, like "sparse" itself
        size = 8 * math.prod(shape)
        if form in ("double", "single") or "int" in form or (form == "logical" and size <= limit):
            sizes[name] = size
    if sum(sizes.values()) > limit:
        sys.exit(f"it unpacks to {sum(sizes.values()):,} bytes, over the limit of {limit:,}")
    loaded = loadmat(io.BytesIO(data), variable_names=list(sizes))
    pickle.dump({name: loaded.get(name) for name, _, _ in listed}, sys.stdout.buffer)
