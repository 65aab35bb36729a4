"""The sample that `synba-run --demo` attacks."""
