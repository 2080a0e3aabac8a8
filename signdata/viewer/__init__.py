"""Looking at samples: in a browser, as a saved page, or in a notebook."""

from signdata.viewer.page import notebook_html, write_page
from signdata.viewer.server import serving

__all__ = ["notebook_html", "serving", "write_page"]
