import pickle
from dataclasses import field, replace

from rubylab_tui.core.domain.immutable import immutable


@immutable
class Login:
    name: str
    password: str = field(default="", repr=False)
    seen: int = field(default=0, compare=False)


@immutable(kw_only=True)
class Guest:
    name: str
    password: str = ""


def test_values_are_compared_and_hashed_by_their_type_and_compared_fields():
    login = Login("ann", "x", seen=1)
    same = [Login("ann", "x", seen=2), replace(login), pickle.loads(pickle.dumps(login))]
    different = [Login("bob", "x"), Login("ann", "y"), Guest(name="ann", password="x"), ("ann", "x")]
    assert all(each == login for each in same)
    assert all(each != login for each in different)
    assert len({login, *same, *different}) == 5


def test_a_field_can_be_kept_out_of_the_repr():
    assert repr(Login("ann", "swordfish")) == "Login(name='ann', seen=0)"
