"""What ledger.sql must give, worked out a payment at a time with no code of the engine."""

from collections import defaultdict, deque

_MINUTE_MS = 60_000
_PURGE_EVERY_MS, _IDLE_MS = 10 * _MINUTE_MS, 30 * _MINUTE_MS


class Books:
    """`due[stream][key]` queues the (time, row) pairs that a sink must show, in order.

    `receipts[payee]` lists every row that the view has had for the payee, since it may publish any of them.
    """

    def __init__(self):
        self.due = {stream: defaultdict(deque) for stream in ("Debits", "Credits", "Statements")}
        self.receipts = defaultdict(list)
        self._amounts, self._last_paid_ms = defaultdict(list), {}
        self._spent_sums, self._payers = defaultdict(list), defaultdict(set)
        self._minute, self._statements = None, {}

    def enter(self, time_ms, payment):
        if time_ms // _MINUTE_MS != self._minute:
            self._close_minute()
            self._minute = time_ms // _MINUTE_MS
        self._purge_if_idle(time_ms, payment["payer"])
        if payment["amount"] > 0:
            debit = self._debit(time_ms, payment)
            self._credit(time_ms, debit)
            self._statements.setdefault(payment["payee"], []).append((time_ms, debit["lastThree"]))
            self._receive(payment)

    def _purge_if_idle(self, time_ms, payer):
        """The filter stands inside the partition, so a payment that it drops is a sign of life too."""
        last_purge_ms = time_ms - time_ms % _PURGE_EVERY_MS
        if last_purge_ms - self._last_paid_ms.get(payer, time_ms) > _IDLE_MS:
            self._amounts.pop(payer, None)
        self._last_paid_ms[payer] = time_ms

    def _debit(self, time_ms, payment):
        payer = payment["payer"]
        (amounts := self._amounts[payer]).append(payment["amount"])
        debit = {name: payment[name] for name in ("id", "payer", "payee")}
        debit |= {"spent": sum(amounts), "lastThree": sum(amounts[-3:])}
        self.due["Debits"][payer].append((time_ms, debit))
        return debit

    def _credit(self, time_ms, debit):
        sums = self._spent_sums[debit["payee"]]
        sums.append(debit["spent"] + (sums[-1] if sums else 0))
        credit = {"id": debit["id"], "payee": debit["payee"], "payments": len(sums), "checksum": sums[-1]}
        self.due["Credits"][debit["payee"]].append((time_ms, credit))

    def _receive(self, payment):
        payee = payment["payee"]
        rows = self.receipts[payee]
        self._payers[payee].add(payment["payer"])
        total = payment["amount"] + (rows[-1]["total"] if rows else 0)
        rows.append({"payee": payee, "payments": len(rows) + 1, "total": total, "payers": len(self._payers[payee])})

    def _close_minute(self):
        for payee, debits in self._statements.items():
            statement = {"payee": payee, "payments": len(debits), "checksum": sum(last for _, last in debits)}
            self.due["Statements"][payee].append((debits[-1][0], statement))
        self._statements = {}
