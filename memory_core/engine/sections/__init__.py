"""Makes the text of the sections that a policy declares: the summary, recall and the profile.

Each is a `SectionSource`. The rest of the engine calls that protocol, whatever the policy is.
"""
