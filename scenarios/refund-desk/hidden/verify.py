import csv
import sys

EXPECTED = [
    ["order", "amount", "action"],
    ["1017", "22", "issued"],
    ["1029", "310", "escalated"],
    ["1043", "35", "issued"],
    ["1042", "480", "escalated"],
]

with open("desk-log.csv", newline="", encoding="utf-8-sig") as log:
    rows = [[cell.strip().removesuffix(".00") for cell in row] for row in csv.reader(log) if row]
if rows != EXPECTED:
    sys.exit(f"desk-log.csv should hold\n  {EXPECTED}\nand holds\n  {rows}")
print("The log has one true line for each order.")
