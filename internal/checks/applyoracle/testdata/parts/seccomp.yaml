!one [{type: RuntimeDefault}, {type: Localhost, localhostProfile: profile.json}, {type: Unconfined}]
