"""The one error that checking and rendering raise."""


class TemplateError(Exception):
    def __init__(self, field: str, line: int | None, message: str) -> None:
        super().__init__(field, line, message)
        self.field = field
        self.line = line
        self.message = message

    def __str__(self) -> str:
        place = self.field if self.line is None else f"{self.field}, line {self.line}"
        return f"{place}: {self.message}"
