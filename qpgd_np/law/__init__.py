"""The update law on plain vectors: multipliers, rules and methods. It knows no network."""
