"""From raw sensors to motion: inertial units and optical markers."""
