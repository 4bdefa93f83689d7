"""The convergence theorem as code: toy problems, assumptions, constants and the Lyapunov function."""
