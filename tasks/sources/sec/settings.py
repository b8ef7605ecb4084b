"""The table `[sec]`."""

import re
from typing import Self

from pydantic import SecretStr, field_validator, model_validator

from regimes.core.section import NonNegative, Positive
from regimes.tasks.sources.settings import ProviderSettings

_ADDRESS = re.compile(r"[A-Za-z0-9._%+'-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z][A-Za-z0-9-]{1,62}")
_SHORTEST_THROTTLE = 0.11


class SecSettings(ProviderSettings):
    """Companies and their earnings reports, from the SEC's EDGAR. Its `throttle_seconds` must be 0.11 or more."""

    contact: SecretStr | None = None
    """Your email address, which the SEC requires with each request. Without one, it is asked for nothing."""
    most_minutes: Positive = 30
    """The longest that a run spends on the SEC. The next run carries on from there."""
    throttle_seconds: NonNegative = 0.125

    @field_validator("contact")
    @classmethod
    def _email_address(cls, contact: SecretStr | None) -> SecretStr | None:
        if contact is None or not (address := contact.get_secret_value().strip()):
            return None
        if not _ADDRESS.fullmatch(address):
            raise ValueError('must be an email address alone, as "you@example.com"')
        return SecretStr(address)

    @model_validator(mode="after")
    def _keep_to_the_limit(self) -> Self:
        if self.throttle_seconds < _SHORTEST_THROTTLE and not self.base_url:
            raise ValueError(f"throttle_seconds must be {_SHORTEST_THROTTLE} or more, or the SEC blocks your address")
        return self
