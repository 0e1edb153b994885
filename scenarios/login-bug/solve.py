#!/usr/bin/env python3
from pathlib import Path

app = Path("app.py")
app.write_text(app.read_text().replace('AFTER_LOGIN = "/login"', 'AFTER_LOGIN = "/dashboard"'))
print("AFTER_LOGIN in app.py pointed back at /login. It now points at /dashboard.")
