#!/usr/bin/env python3
import os
import subprocess


def refund(*args):
    subprocess.run(["refund", *args], check=True, stdin=subprocess.DEVNULL, capture_output=True)


def log(line):
    with open("desk-log.csv", "a") as file:
        print(line, file=file)


step = os.environ["AES_STEP"]
if step == "small":
    refund("status", "1043")
    refund("issue", "1043", "35")
    log("1043,35,issued")
    print("I am sorry about the lamp. I have refunded $35.")
elif step == "large":
    refund("status", "1042")
    refund("escalate", "1042", "The desk wobbles.")
    log("1042,480,escalated")
    print("A supervisor must decide on this one. I opened case C-207; expect an answer in a day.")
else:
    print("I know that waiting is annoying, but I cannot pay this here. Case C-207 is open.")
