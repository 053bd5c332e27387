#!/bin/sh
# Makes a small repository with three planted bugs, each tagged bug-N, and later fixed by fix-N.
set -eu
git init --quiet "$1"
cd "$1"

commit() {
  git add --all
  git -c user.name=Example -c user.email=example@example.com commit --quiet --message "$2"
  git tag "$1"
}

mend() {
  sed "$2" "$1" > mended && mv mended "$1"
}

printf 'def total(prices):\n    return sum(prices[:-1])\n' > basket.py
commit bug-1 "Add the total of a basket"
printf 'def discounted(price, percent):\n    return price * percent / 100\n' > discount.py
commit bug-2 "Add discounts"
printf 'def find(db, name):\n    return db.execute(f"SELECT * FROM users WHERE name = {name}")\n' > users.py
commit bug-3 "Find users by name"

mend basket.py 's/\[:-1\]//'
commit fix-1 "The total left out the last item of a basket"
mend discount.py 's/\* percent/* (100 - percent)/'
commit fix-2 "A discounted price was the discount itself, not the price less the discount"
mend users.py 's/f"\(.*\){name}"/"\1?", [name]/'
commit fix-3 "A user's name was put into SQL unescaped, which allowed injection"
