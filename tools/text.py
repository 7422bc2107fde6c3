"""A user's file as text."""

# Western text is recognised only to be refused: short GBK is sometimes mistaken for it.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252")


def decode(data: bytes) -> str:
    """Raises UnicodeError unless it is UTF-8, UTF-16 or GBK, which Chinese Excel saves."""
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"]
    if encoding in (None, "Windows-1252"):
        raise UnicodeError
    return data.decode(encoding)
