"""What can be learnt from a conversation's past. Plain data comes out; nothing is drawn here."""
