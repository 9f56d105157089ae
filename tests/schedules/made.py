"""Generated schedules with known rules, and plain checkers of those rules."""

import random
from collections import Counter
from datetime import date, timedelta
from itertools import groupby, pairwise

SHIFTS = ("Early", "Day", "Late", "Night")
FORBIDDEN = {("Late", "Early"), ("Late", "Day"), ("Night", "Early"), ("Night", "Day"), ("Night", "Late")}
MONDAY = date(2026, 3, 2)


def roster(seed, people=12, days=84, start=MONDAY):
    """Runs of 3 to 5 days, now and then 6; every shift covered daily; the first third never lead."""
    rng, names = random.Random(seed), [f"P{seed}-{n}" for n in range(people)]

    def line():
        shifts = [None] * rng.randrange(4)
        while len(shifts) < days + 8:
            shift = rng.choice(SHIFTS)
            for _ in range(rng.choices([3, 4, 5, 6], [6, 6, 10, 1])[0]):
                shifts.append(shift)
                if rng.random() < 0.3:
                    shift = rng.choice([other for other in SHIFTS if (shift, other) not in FORBIDDEN])
            shifts += [None] * rng.choice([2, 2, 3])
        return shifts[8 : days + 8]

    lines = [line() for _ in names]
    cover = Counter((day, shift) for own in lines for day, shift in enumerate(own))
    while gaps := {(day, shift) for day in range(days) for shift in SHIFTS if not cover[day, shift]}:
        who = rng.randrange(people)
        lost = sum(cover[cell] == 1 for cell in enumerate(lines[who]) if cell[1])
        sole = {cell for cell in enumerate(lines[who]) if cell[1] and cover[cell] == 1}
        new = max((line() for _ in range(30)), key=lambda own: len((gaps | sole) & set(enumerate(own))))
        if len((gaps | sole) & set(enumerate(new))) >= lost:
            cover.subtract(enumerate(lines[who]))
            cover.update(enumerate(new))
            lines[who] = new
    return [
        {"date": str(start + timedelta(day)), "nurse": name, "shift": own[day], "role": role}
        for day in range(days)
        for n, (name, own) in enumerate(zip(names, lines, strict=True))
        for role in ["Lead" if n >= people // 3 and rng.random() < 0.3 else "Staff"]
        if own[day]
    ]


def roster_faults(rows, who="nurse", longest=7):
    days, by_person = sorted({row["date"] for row in rows}), {}
    for row in rows:
        by_person.setdefault(row[who], {})[row["date"]] = row["shift"]
    faults = ["double booking"] * (sum(map(len, by_person.values())) < len(rows))
    faults += ["cover"] * (len({(row["date"], row["shift"]) for row in rows}) < len(days) * len(SHIFTS))
    for own in by_person.values():
        shifts = [own.get(day) for day in days]
        faults += [f"succession {pair}" for pair in pairwise(shifts) if pair in FORBIDDEN]
        spells = [(works, len(list(run))) for works, run in groupby(map(bool, shifts))]
        faults += [f"run of {n}" for works, n in spells if works and n > longest]
        faults += [f"run of {n}" for works, n in spells[1:-1] if works and n < 3]
    return faults


def season(seed, teams=18):
    """By the circle method, mirrored, with never three games running on one side."""
    names, last = [f"Team {seed}-{n}" for n in range(teams)], teams - 1
    random.Random(seed).shuffle(names)
    half = []
    for turn in range(last):
        games = [(turn, last) if (turn % 2 == 0) != (turn >= last - 3) else (last, turn)]
        for k in range(1, teams // 2):
            games.append(((turn + k) % last, (turn - k) % last)[:: 1 if k % 2 else -1])
        half.append(games)
    rounds = half + [[game[::-1] for game in games] for games in half]
    return [
        {
            "round": number,
            "date": str(MONDAY + timedelta(7 * number + k % 3)),
            "home": names[a],
            "away": names[b],
        }
        for number, games in enumerate(rounds, 1)
        for k, (a, b) in enumerate(games)
    ]


def season_faults(rows):
    games = {(row["home"], row["away"]): int(row["round"]) for row in rows}
    teams = {team for game in games for team in game}
    sides = {(row[side], int(row["round"])): side for row in rows for side in ("home", "away")}
    half, everything = len(teams) - 1, len(teams) * (len(teams) - 1)
    faults = ["pairings"] * (not len(games) == len(rows) == everything) + ["rounds"] * (
        len(sides) != 2 * everything
    )
    faults += ["return"] * any(abs(number - games.get((b, a), 0)) != half for (a, b), number in games.items())
    return faults + ["three running"] * any(
        side == sides.get((team, number + 1)) == sides.get((team, number + 2))
        for (team, number), side in sides.items()
    )


def timetable(seed, courses=30, rooms=8, lectures=5):
    """No room and no course is booked twice at once."""
    rng, rows, taken = random.Random(seed), [], set()
    for course in (f"C{n}" for n in range(courses) for _ in range(lectures)):
        while True:
            room, slot = (
                f"R{rng.randrange(rooms)}",
                (rng.choice(["Mon", "Tue", "Wed", "Thu", "Fri"]), rng.randint(1, 6)),
            )
            if not {(room, slot), (course, slot)} & taken:
                break
        taken |= {(room, slot), (course, slot)}
        rows.append({"course": course, "room": room, "day": slot[0], "period": slot[1]})
    return rows


def at_random(seed):
    """A roster with a shift or none in each cell, or a timetable with anything anywhere."""
    rng = random.Random(seed)
    if seed % 3 == 0:
        rows = timetable(seed, rng.randint(10, 40))
        return [
            row
            | {"room": f"R{rng.randrange(8)}", "period": rng.randint(1, 6)}
            | {"day": rng.choice(rows)["day"]}
            for row in rows
        ]
    shifts = [*SHIFTS[: rng.randint(2, 4)], *[None] * rng.randint(1, 3)]
    cells = [
        (day, n)
        for people in [rng.randint(5, 30)]
        for day in range(rng.choice([28, 56, 90]))
        for n in range(people)
    ]
    rows = [
        {"date": str(MONDAY + timedelta(day)), "nurse": f"P{n}", "shift": rng.choice(shifts)}
        for day, n in cells
    ]
    return [row for row in rows if row["shift"]]
