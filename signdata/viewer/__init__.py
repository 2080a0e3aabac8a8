"""Looking at a data set's samples: in a browser, or as a saved page."""

from signdata.display.page import notebook_html
from signdata.viewer.server import serving
from signdata.viewer.site import write_page

__all__ = ["notebook_html", "serving", "write_page"]
