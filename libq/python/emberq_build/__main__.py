"""python -m emberq_build FOLDER: builds the sdist and the wheel there."""

import os
import sys

from . import build_sdist, build_wheel

folder = sys.argv[1]
for name in build_sdist(folder), build_wheel(folder):
    print(os.path.join(folder, name))
