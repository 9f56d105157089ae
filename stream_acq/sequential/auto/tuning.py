"""Every tuned constant of the rule `auto`, with its reason. Changing one needs a new `Auto.revision`."""

# What is looked at, and when.
WINDOW = 8192  # fresh examples of each label: enough for a rule that chance would break once in 400
RECENT = 2048  # solutions in which a rule must hold to be reopened; a shorter habit is not drift
DECOYS = WINDOW // 2  # at most. More would cost as much as the window itself, for a tenth less error
FEW = 64  # examples to the first checkpoint; and fewer non-solutions say nothing about wrong labels
MOSTLY_SEEN = 0.5  # of all possible rows: from here on, distinct ones can no longer add up to evidence
GROWTH = 0.25  # of a label's count between checkpoints, so that their cost stays a fixed share

# How often solutions may break a rule, as shares of what chance would give.
MOST_OF_CHANCE = 0.4  # above this not even wrong labels could be the cause
NEARLY_TRUE = 0.25  # a rule is accepted against this; a near rule is below it
EXCEPTIONAL = 0.07  # below this, violations are exceptions: 1% of dirty rows reach it on weak rules
NEARLY_IMPLIED = 0.02  # stands in for NEARLY_TRUE where stronger rules leave chance no room
GUARD = NEARLY_IMPLIED / NEARLY_TRUE  # so this is the chance rate of a rule that has none of its own

# The same as shares of all solutions.
MOST_WRONG = 0.15  # wrong labels that are allowed for unless `noise` says more
BUDGET = 0.015  # what enforced rules may flag between them, where no label excuses it
RISK = 0.002  # too few to matter: unrefuted false rules may flag so many, and the watch lets them pass

# Evidence.
FAINT = 2.0  # nats: less is not worth a look, and provisional rules need this much above ln B
IMPLAUSIBLE = 8.0  # nats against wrong labels that refute a rule: one true rule in 3,000 is lost to it
SIGMAS = 5.0  # before a rejection, so that none of a million true candidates is rejected by chance
LEAD = 8  # at a screen's glance: 10% wrong labels take one true clause in 100,000 further ahead
NEAR_MISS = 3  # violating solutions; so few show that like candidates are false though unbroken
WILD = 8  # strong rules that one solution must break to be taken for a random row
ALIKE = 1.5  # rates or strengths within this factor count as the same: samples differ by as much

# The edge of a learned constant.
BAND = 0.3  # standard deviations: the widest strip in which a density is about flat
CROWD = 0.02  # the strip narrows while it holds this share of the solutions...
FEWEST_IN_CROWD = 40  # ...and this many, which fixes their density to a sixth
STEPS = 10  # an accept must rule out a constant that is too tight by a tenth of the strip

# Retraction: Page's CUSUM.
RISE = 4  # the rise of the violation rate that it looks for
PATIENCE = 16  # violations in a row: 22 nats, or one false alarm in billions of solutions
