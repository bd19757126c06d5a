"""Opening the page from a temporary file."""

import logging
import os
import tempfile
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

from equiview.errors import InputError
from equiview.viewer.exhibit import Exhibit, Result, open_result
from equiview.viewer.page import TO_VIEW, write_page

logger = logging.getLogger(__name__)

_PREFIX = "equiview-page-"
_KEEP_SECONDS = 24 * 3600  # A page must outlive this process, since nothing tells when the browser has read it.


def show(result: Result, *, browser: bool = True) -> Path:
    """Open a scene, a shape or a result folder in the web browser, and return the page's temporary file."""
    exhibit = Exhibit.of(open_result(result))
    title = Path(result).resolve().name if isinstance(result, str | os.PathLike) else "equiview"
    _remove_old_pages()
    try:
        descriptor, name = tempfile.mkstemp(".html", _PREFIX)  # Readable by this user alone.
        os.close(descriptor)
        page = Path(name)
        try:
            write_page(page, exhibit, title, TO_VIEW)
        except BaseException:
            page.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot write a page in {tempfile.gettempdir()}: {error.strerror or error}") from error
    if browser and not webbrowser.open(page.as_uri()):
        logger.warning("no web browser was found; open the page yourself, or copy it to a computer that has one")
    return page


def _remove_old_pages() -> None:
    for page in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*.html"):
        with suppress(OSError):  # It may be another user's.
            if page.stat().st_mtime < time.time() - _KEEP_SECONDS:
                page.unlink()
