"""nearwise: fast classification of data with many classes and many dimensions.

Names load on first use, so that importing the package, and `nearwise --help`, cost nothing.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
