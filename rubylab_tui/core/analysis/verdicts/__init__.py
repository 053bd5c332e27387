"""The rules behind every verdict. Comparisons, rankings and gates all use them, and add no rules of their own.

- `pairing.py` decides which cases two runs share, and under which grading. `matching.py` goes through the cases.
- `fitness.py` decides whether a run can be given a verdict at all.
- `leads.py` decides whether one run's lead over another counts.
- `winners.py` applies that to several variants.
"""
