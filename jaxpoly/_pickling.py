"""Results that hold a user's functions, which `pickle` alone refuses if they have no name."""

import pickle

import cloudpickle


class HoldsFunctions:
    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.__dict__)

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))
