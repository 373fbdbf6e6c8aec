import kopf


@kopf.on.create("example.com", "v1", "widgets")
def greet(name, **_):
    return f"hello, {name}"
