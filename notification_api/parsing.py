"""Reads the JSON body of a request."""

from collections.abc import Mapping
from typing import IO, Any

import msgspec
from rest_framework import exceptions, parsers


class TooLarge(exceptions.APIException):
    status_code = 413


class JsonParser(parsers.JSONParser):
    """Unlike the standard library, msgspec refuses what PostgreSQL would: lone surrogates and infinite numbers."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return msgspec.json.decode(stream.read())
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}") from error
        except RecursionError as error:
            raise exceptions.ParseError("The body is nested too deeply.") from error
