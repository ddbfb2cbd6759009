def recognise(source: object) -> bool:
    return False
