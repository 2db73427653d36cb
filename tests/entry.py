"""AppTest's way in: it cannot run the `st.App` object that `app.py` ends with."""

from app import main

main()
