"""A result as one web page that needs no server and makes no request."""

from equiview.viewer.browser import show
from equiview.viewer.exhibit import Exhibit, Opened, Result, open_result
from equiview.viewer.page import TO_SEND, write_page

__all__ = ["TO_SEND", "Exhibit", "Opened", "Result", "open_result", "show", "write_page"]
