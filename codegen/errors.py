"""The failure of code generation that is no fault of the model, nor of the compiler."""


class ToolchainError(Exception):
    """LLVM or the linker cannot do what was asked: an unknown CPU, say, or no C compiler to link with."""

    def __init__(self, message: str, *, hint: str) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


class UnresolvedSymbols(ToolchainError):
    """The code calls functions that nothing in the link defines."""

    def __init__(self, symbols: list[str]) -> None:
        super().__init__(f"nothing that is linked defines {', '.join(symbols)}", hint="add what does with --link")
        self.symbols = symbols
