"""One HTTP call of `webhook` or `recover`, made once."""

from collections.abc import Mapping

import aiohttp
from yarl import URL

from ..collector.config.types import Duration
from ..collector.model.attributes import as_number
from ..collector.network.endpoint import is_loopback
from ..collector.plugins.components import PermanentError, RetryableError

_RETRYABLE = (408, 425, 429)


async def call(method: str, url: str, headers: Mapping[str, str], body: bytes, key: str, timeout: Duration) -> None:
    """Raises `RetryableError` or `PermanentError`. No message holds the URL, which is often the secret."""
    try:
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=timeout.seconds), trust_env=not is_loopback(URL(url).host or "")
            ) as session,
            session.request(
                method,
                url,
                data=body,
                headers={"content-type": "application/json", **headers, "idempotency-key": key},
                # A redirect would take the credentials to another host.
                allow_redirects=False,
            ) as response,
        ):
            status, after = response.status, as_number(response.headers.get("Retry-After"))
    except TimeoutError:
        raise RetryableError(f"the endpoint gave no answer within {timeout}") from None
    except ValueError:
        raise PermanentError("the endpoint's URL and headers do not make a valid request") from None
    except (aiohttp.ClientError, OSError) as error:
        raise RetryableError(f"the endpoint cannot be reached ({type(error).__name__})") from None
    if status >= 500 or status in _RETRYABLE:
        raise RetryableError(f"the endpoint answered {status}", after or 0)
    if status >= 300:
        raise PermanentError(f"the endpoint answered {status}")
