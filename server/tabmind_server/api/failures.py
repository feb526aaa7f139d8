"""Any failure as an API error."""

import logging
import traceback

from tabmind.errors import TabmindError
from tabmind.openai.errors import ApiError

log = logging.getLogger(__name__)


def api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, TabmindError):
        return ApiError(str(error), status=500)
    # Without its message, which could quote a prompt.
    log.error("%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)
    return ApiError(f"The server failed with {type(error).__name__}. Its log says where.", status=500)
