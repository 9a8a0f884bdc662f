name: Replay differs from Fabric
description: "`fabcore verify` failed on your capacity's data"
title: "verify: "
body:
  - type: markdown
    attributes:
      value: |
        fabcore has been checked against no real throttled capacity, so your data may show a rule that it has wrong.

        **Issues are public. Do not attach your exports, or output with names in it.** Make a copy first:

        ```sh
        fabcore anonymize OPERATIONS SERIES --output copy
        fabcore verify copy --against copy
        ```
  - type: textarea
    id: output
    attributes:
      label: What `fabcore verify copy --against copy` prints
      render: text
    validations:
      required: true
  - type: textarea
    id: copy
    attributes:
      label: The anonymized copy
      description: Zip the folder and drop it here. The hours around the worst error, with the two days before, are enough.
  - type: input
    id: version
    attributes:
      label: What `fabcore --version` prints
    validations:
      required: true
  - type: textarea
    id: setup
    attributes:
      label: Source and settings
      description: Where did the data come from (`fabcore collect`, events, FUAM, exports)? Was overage, surge protection, autoscale or on-demand billing on?
  - type: checkboxes
    id: consent
    attributes:
      label: Sharing
      options:
        - label: If I attached a copy, I have read what it still reveals, and I may publish that.
          required: true
        - label: The copy may become part of fabcore's tests, under its MIT licence.
