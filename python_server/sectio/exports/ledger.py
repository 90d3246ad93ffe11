from sectio.exports.publishing import LEDGER, Ledger, locate  # noqa: F401
