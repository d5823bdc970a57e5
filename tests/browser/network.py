class Held:
    """A slow connection: requests to this address wait until the block ends."""

    def __init__(self, page, address, then="continue_"):
        self.page, self.address, self.then, self.waiting = page, address, then, []

    def __enter__(self):
        self.page.route(self.address, lambda route: self.waiting.append(route), times=1)
        return self

    def __exit__(self, *_):
        while not self.waiting:
            self.page.wait_for_timeout(10)
        getattr(self.waiting[0], self.then)()
