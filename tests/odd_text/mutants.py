"""JSON documents with one kind of field made odd."""


def fields_of(document, name=""):
    """Each field that holds text or a number, as its name and its type."""
    match document:
        case dict():
            return {field for key, value in document.items() for field in fields_of(value, key)}
        case list():
            return {field for value in document for field in fields_of(value, name)}
        case _:
            return {(name, type(document))} if type(document) in (str, int) else set()


def spoiled(document, field, odd, name=""):
    """Every field of that name takes the odd number, or gains the odd text."""
    match document:
        case dict():
            return {key: spoiled(value, field, odd, key) for key, value in document.items()}
        case list():
            return [spoiled(value, field, odd, name) for value in document]
        case _ if name == field and type(document) is type(odd):
            return document + odd if isinstance(odd, str) else odd
        case _:
            return document


def oddities(fields, values):
    for name, kind in sorted(fields, key=str):
        yield from ((name, odd) for odd in values if type(odd) is kind)


def mutants(document, values):
    for name, odd in oddities(fields_of(document), values):
        yield f"{name}={odd!a:.20}", spoiled(document, name, odd)
