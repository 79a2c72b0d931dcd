"""Numbers as people type them."""


def parse_numbers(text: str) -> tuple[float, ...]:
    """Numbers or quotients between commas, such as "104,117,123" or "1/127.5". Raises ValueError."""
    quotients = (part.partition("/") for part in text.split(","))
    try:
        return tuple(float(above) / float(below if slash else 1) for above, slash, below in quotients)
    except ZeroDivisionError as error:
        raise ValueError(str(error)) from None
