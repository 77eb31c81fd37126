"""A stand-in for GitHub that is as strict as the real one.

    with Forge() as forge:
        repo = forge.add_repo("acme/api")
        forge.queue("mint", faults.status(502))
        ...
        assert forge.tokens[0].revoked
"""

from . import faults
from .call import Record
from .forge import Forge
from .repo import Repo
from .state import Installation, Token

__all__ = ["Forge", "Installation", "Record", "Repo", "Token", "faults"]
