site_name: chasles
site_description: 3D rotations and rigid motion for NumPy, PyTorch and JAX
site_dir: build/manual
use_directory_urls: false
strict: true
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py, docs/search.py]
extra_css: [style.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # The system's fonts, so that the manual loads nothing from the network.
  font: false
  icon:
    logo: material/axis-arrow
  palette:
    primary: white
    accent: blue
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]

markdown_extensions:
  - tables
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      # A group's method, such as SE3.exp, stays one word.
      separator: '[\s\-–,:;=?!\[\]()"/]+|(?<![23])\.(?!\d)'
      # docs/search.py adds the tags. They count as much as a heading.
      fields: {tags: {boost: 1000.0}}
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: ["docs/hooks.py:Docstrings"]
            docstring_style: google
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_if_no_docstring: true
            show_attribute_values: false
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start here: index.md
  - How to:
      - Evaluate a SLAM run: howto/slam.md
      - Calibrate a camera on an arm: howto/camera.md
      - Find a convention mistake: howto/mistake.md
      - Go from IMUs to joint angles: howto/joints.md
      - Train a pose network: howto/network.md
      - Solve inverse kinematics: howto/ik.md
  - Reference:
      - Conventions: conventions.md
      - Moving from other libraries: moving.md
      - Rotations and poses: groups.md
      - PyTorch and JAX: backends.md
      - Storing values: storing.md
      - Learning rotations: learning.md
      - Distributions of rotations: distributions.md
      - Curves and rates: motion.md
      - Means and uncertainty: uncertainty.md
      - Kinematics: kinematics.md
      - Inverse kinematics: inverse.md
      - Trajectories: trajectories.md
      - Inertial sensors: imu.md
      - Markers and joints: markers.md
      - Comparing trajectories: comparing.md
      - Calibration: calibration.md
      - Pose graphs: graphs.md
      - Files: files.md
      - Bags and flight logs: bags.md
      - The audit: audit.md
      - Pictures: pictures.md
      - The explorer and the lab: explorer.md
      - The command: command.md
  - API:
      - Rotations: api/rotations.md
      - Poses: api/poses.md
      - Conversion and settings: api/conversion.md
      - Learning: api/learning.md
      - Motion: api/motion.md
      - Uncertainty: api/uncertainty.md
      - Kinematics: api/kinematics.md
      - Trajectories and files: api/trajectories.md
      - Sensors and joints: api/sensors.md
      - Pose graphs: api/graphs.md
      - The audit: api/audit.md
      - Pictures: api/plot.md
  - The project:
      - Accuracy: accuracy.md
      - Speed: speed.md
      - Architecture: architecture.md
      - Contributing: contributing.md
      - Changelog: changelog.md
